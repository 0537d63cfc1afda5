# NOT YET RUN: this file was written without access to GitHub or to these images.
name: colcon test
on: [push, pull_request]

jobs:
  colcon:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        distribution: [humble, jazzy]
    container: ros:${{ matrix.distribution }}-ros-base
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/vine_seg_ros
      - name: Install what package.xml names
        run: |
          apt-get update
          apt-get install --yes python3-venv
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install --yes --ignore-src --from-paths src
      - name: Build and test
        run: |
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          src/vine_seg_ros/scripts/setup
          source src/vine_seg_ros/scripts/env
          source src/vine_seg_ros/scripts/loopback
          python -m pip install --constraint src/vine_seg_ros/requirements/pins.txt hypothesis mcap
          # Through `python -m`, colcon runs in the environment, and so do the tests.
          python -m colcon build
          source install/setup.bash
          python -m colcon test --return-code-on-test-failure --event-handlers console_direct+ \
            --python-testing pytest \
            --pytest-args test/{batch,cli,core,datasets,evaluation,geometry,launch_files,messages,nodes,perception,recordings,tracking}
