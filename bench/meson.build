# Programs that the benchmarks time. `ninja -C build bench/NAME` builds one.
foreach name : [
]
  executable(name, name + '.c', dependencies: core, build_by_default: false)
endforeach
