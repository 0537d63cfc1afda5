<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS's default shared-memory segment, 512 KiB, is smaller than one image. A best-effort camera
  then loses frames, and a reliable one spends milliseconds sending parts again. This profile adds a
  larger segment and leaves the network settings alone. The launch files set it for what they
  start. Give it to a camera driver that starts elsewhere too:

    export FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/fastdds_large_images.xml
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
      <useBuiltinTransports>true</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
