#!/system/bin/sh
# Stand-in for Android's `log [-p LEVEL] [-t TAG] TEXT`. The lines bear the caller's pid, as if
# it had used liblog. A compiled program appends such lines to the file itself.
typeset -u level=I
tag=log
while getopts p:t: option; do
  case $option in
    p) level=$OPTARG ;;
    t) tag=$OPTARG ;;
    *) exit 2 ;;
  esac
done
shift $((OPTIND - 1))
print -r -- "$*" | while IFS= read -r line; do
  print -r -- "$EPOCHREALTIME $PPID $level $tag: $line"
done >>/data/lab/log
