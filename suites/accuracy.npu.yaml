# A damaged model can still write fluent text. Perplexity against the reference model shows it.
models: [smol-q*]
defaults: {timeout: 5m}
cases:
  rise:
    perplexity: {text: data/orchard.txt, context: 128}
    expect:
      perplexity: {max_rise: 5%}
overrides:
  # Four bits a weight cost a model this small about 25%, though its replies still read well.
  - when: {model: smol-q4_0}
    expect:
      perplexity: {max_rise: 35%}
