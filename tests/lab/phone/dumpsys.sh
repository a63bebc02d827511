#!/system/bin/sh
# Stand-in for Android's dumpsys.
cat "/data/lab/dumpsys-$1" 2>/dev/null || echo "Can't find service: $1" >&2
