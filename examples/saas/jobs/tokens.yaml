# Each call costs what its model cost at that moment.
inputs:
  calls: {from: stream, key: model, where: tokens != nil}
  prices: {key: model}
join:
  type: asof
  left: calls
  right: prices
  map: {cost: calls.tokens * prices.price}
  key: [calls.customer, calls.signup, calls.zone]
window: {type: calendar, unit: month, anchor_field: calls.signup, timezone_field: calls.zone}
restate: true
aggregates:
  tokens: {fn: sum, field: calls.tokens}
  cost: {fn: sum, field: cost}
