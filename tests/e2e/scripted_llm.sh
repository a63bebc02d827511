#!/bin/sh
# Stands in for a language model: scripted_llm generate|perplexity MODEL INPUT [MAX_TOKENS]
# The model file is shell text, which may set these variables or do anything else.
check=$1 input=$3
reply="The capital of France is Paris." prefill=100.0 decode=20.0 ppl=12.5 proof="running on HTP"
. "./$2"
echo "$proof"
if [ "$check" = perplexity ]; then
    echo "PPL = $ppl"
else
    printf '<reply>%s</reply>\n' "$reply"
    echo "prefill $prefill tok/s"
    echo "decode $decode tok/s"
fi
eval "${afterwards:-}"
