cmocka = dependency('cmocka')

foreach name : [
  'base',
  'model',
  'rdma',
  'tracefs',
]
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [core, cmocka]),
    timeout: 180,
  )
endforeach
