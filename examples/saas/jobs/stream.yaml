# With no window, each event is a row, which the other jobs read.
input:
  key: customer
  watermark: {delay: 1h}
lateness: 2d
restate: true
