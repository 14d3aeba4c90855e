# A nursery for a host with no GPU, which trains on the CPU. It comes after compose/nursery.yaml.
services:
  nursery:
    devices: !reset []
    runtime: !reset null
