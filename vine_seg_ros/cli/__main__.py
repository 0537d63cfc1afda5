from vine_seg_ros.cli.main import main

if __name__ == "__main__":
    main()
