<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS's default shared-memory segment, 512 KiB, is smaller than one image, so a best-effort
  camera loses most of its frames. Give this profile to the camera driver and to the node:

    export FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/fastdds_large_images.xml

  Its UDP transport uses every network interface. If you rely on ROS_LOCALHOST_ONLY, uncomment the
  whitelist.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
      <!-- <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList> -->
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
