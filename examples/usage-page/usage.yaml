input: {key: [customer, model]}
window: {type: tumbling, size: 1d}
aggregates:
  tokens: {fn: sum, field: tokens}
