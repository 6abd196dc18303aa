package: gen
output: client.gen.go
generate:
  client: true
  models: true
compatibility:
  always-prefix-enum-values: true
output-options:
  name-normalizer: ToCamelCaseWithInitialisms
  include-operation-ids:
    [listJobs, createJob, getJob, deleteJob, exportJob, importJob, postEvents, postTransaction, advanceWatermark,
     getResults, getMembers, getEventHistory, getRowHistory, query, listRefused, getChangelog,
     patchJob, forkJob, migrateJob, eraseEvents, cancelTask, amend, pauseSource, resumeSource, pauseSink, resumeSink,
     createToken, listTokens, getOwnToken, revokeToken]
