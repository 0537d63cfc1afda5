from vine_seg_ros.cli.main import main

main()
