uses = ['base', 'model', 'read']
sources = files(
  'call_tree.c', 'comparison.c', 'flatten.c', 'frame_role.c', 'grouping.c', 'labels.c', 'own_frame.c',
  'profile.c', 'profile_parts.c', 'significance.c',
  'page_sizes/reason.c', 'page_sizes/region_map.c', 'page_sizes/usage.c',
  'steps/readings.c', 'steps/steps.c', 'steps/sums.c',
  'waits/nature.c', 'waits/site.c', 'waits/summary.c', 'waits/usual.c',
)
