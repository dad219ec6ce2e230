<system version="1">
  <cpu numaid="0" affinity="ffffffff" arch="x86_64" vendor="GenuineIntel" familyid="6" modelid="85">
    <pci busid="0000:01:00.0" class="0x030200" vendor="0x10de" device="0x20b0" subsystem_vendor="0x10de" subsystem_device="0x1212" link_speed="8 GT/s" link_width="16">
      <gpu dev="0" sm="80" gdr="0"/>
    </pci>
  </cpu>
</system>
