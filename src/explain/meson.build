uses = ['base', 'model', 'import', 'read', 'analyze']
sources = files(
  'blame.c', 'blind_spots.c', 'by_container.c', 'causes.c', 'demand.c', 'detector.c', 'evidence.c',
  'explain.c', 'growth.c', 'holdup.c', 'incident.c', 'incidents.c', 'leads.c', 'queueing.c',
  'services.c', 'startup_exit.c', 'subjects.c', 'survey.c', 'trace.c',
  'detectors/contention.c', 'detectors/cpu.c', 'detectors/deaths.c', 'detectors/disks.c',
  'detectors/faults.c', 'detectors/holdups.c', 'detectors/memory.c', 'detectors/network.c',
  'detectors/processes.c', 'detectors/rdma.c', 'detectors/spans.c', 'detectors/throttling.c',
  'statistics/burst.c', 'statistics/delays.c', 'statistics/outlier.c', 'statistics/tally.c',
)
