"""A bag's files. rosbags reads the whole ones; the scanners here salvage the others."""
