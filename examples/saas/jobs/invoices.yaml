# Each of the two parts of an invoice is rounded to cents. The key's parts are the customer, the signup and the zone.
inputs:
  tokens:
    from: tokens
    key: [key.0, key.1, key.2]
    map:
      amount: round(cost, 2)
  capacity:
    from: capacity
    key: [key.0, key.1, key.2]
    map:
      amount: round(seats * 8 + coalesce(concurrency, 0) * 2.5 + gb_hours * 0.0002, 2)
window: {type: calendar, unit: month, anchor_field: key.1, timezone_field: key.2}
restate: true
aggregates:
  due: {fn: sum, field: amount}
