"""What every feature uses: errors, settings, files, image decoding, threads and progress."""
