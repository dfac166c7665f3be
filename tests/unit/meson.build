cmocka = dependency('cmocka')

foreach name : [
  'base',
  'model',
]
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [core, cmocka]),
    timeout: 180,
  )
endforeach
