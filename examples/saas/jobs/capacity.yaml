# These are levels: they hold until the next event, so a quiet month is billed too.
input:
  from: stream
  key: [customer, signup, zone]
  where: tokens == nil
window: {type: calendar, unit: month, anchor_field: signup, timezone_field: zone, carry: true}
restate: true
aggregates:
  seats: {fn: peak, field: seats}
  concurrency: {fn: peak, field: workers, delta: true}
  gb_hours: {fn: integral, field: gb, per: 1h}
