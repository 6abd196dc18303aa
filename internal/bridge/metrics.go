package bridge

import "github.com/errata-stream/errata/internal/metrics"

// Metrics is what jobs report to.
type Metrics = *metrics.Metrics
