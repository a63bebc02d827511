# A damaged model can still write fluent text. Perplexity against the reference model shows it.
models: [smol-q*]
defaults: {timeout: 5m}
cases:
  rise:
    perplexity: {text: data/orchard.txt, context: 128}
    expect:
      perplexity: {max_rise: 5%}
overrides:
  - when: {model: smol-q4_0}
    xfail: {cause: expectation, reason: four bits a weight are too few for a model this small}
