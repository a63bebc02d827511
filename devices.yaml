# While this file lists no devices, every phone that the adb server shows is used.
# List your own to use only those:
#
# devices:
#   s24: {adb: R5CX00AAAAA, soc: 8gen3}
#   xelite-1: {ssh: ci@xelite-1}

ready: {battery_min: 30, temp_max_c: 40, wait: 10m}
