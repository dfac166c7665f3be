uses = ['base', 'model', 'import', 'read', 'analyze']
sources = files(
  'blame.c', 'blind_spots.c', 'by_container.c', 'detector.c', 'evidence.c', 'explain.c',
  'queueing.c', 'rank.c', 'startup_exit.c', 'subjects.c', 'wait_nature.c',
  'detectors/contention.c', 'detectors/cpu.c', 'detectors/deaths.c', 'detectors/faults.c',
  'detectors/rdma.c', 'detectors/spans.c', 'detectors/throttling.c', 'detectors/wait_runs.c',
  'detectors/waits.c',
  'statistics/burst.c', 'statistics/outlier.c', 'statistics/tally.c',
)
