# Export each model, then hold it to a floor on speed for each SoC and a ceiling on perplexity.
defaults: {timeout: 30m}
cases:
  story:
    generate: {prompt: "Tell a story that starts with the words: Once upon a time"}
    expect: {contains: Once upon a time}
  sense:
    generate: {prompts: data/sense.jsonl, max_tokens: 512}
    expect: {pass_rate: {min: 50%}}
  speed:
    bench: {prompt_tokens: 32, max_tokens: 256}
  text:
    perplexity: {text: "${WIKITEXT:-data/sample.txt}", context: 1024}
overrides: # a SoC with no floor is an error, not a pass
  - when: {model: smollm2_135m}
    expect: {decode_tps: {min: {8gen3: 214, 8elite: 260}}, perplexity: {max: 23}}
  - when: {model: qwen3-0_6b}
    expect: {decode_tps: {min: {8gen3: 47, 8elite: 68}}, perplexity: {max: 21}}
  - when: {model: qwen3-1_7b}
    expect: {decode_tps: {min: {8gen3: 28, 8elite: 34}}, perplexity: {max: 15}}
  - when: {model: gemma3-1b}
    expect: {decode_tps: {min: {8gen3: 70, 8elite: 100}}, perplexity: {max: 23}}
