#!/system/bin/sh
# Stand-in for Android's getprop.
while IFS= read -r line; do
  if [ $# -eq 0 ]; then
    print -r -- "$line"
  elif [[ $line = "[$1]: ["* ]]; then
    line=${line#*: ?}
    print -r -- "${line%?}"
    exit
  fi
done </data/lab/props
[ $# -eq 0 ] || print -r -- "$2"
