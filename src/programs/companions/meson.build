uses = ['base', 'control', 'ship', 'output']
# The programs of ship/companion.h: each one's sources and libraries, where those were found.
companions = {}
shared = files(
  'confine.c', '../../base/collections/buffer.c', '../../base/collections/vector.c',
  '../../base/io/file.c', '../../base/privilege.c', '../../base/shortage.c',
  '../../base/text.c',
)

curl = dependency('libcurl', version: '>=7.87', required: get_option('upload'))
crypto = dependency('libcrypto', required: get_option('upload'))
if curl.found() and crypto.found()
  companions += {'upload': [
    shared + files('http.c', 's3.c', 'temporary_keys.c', 'upload.c'),
    [curl, crypto, dependency('jansson'), dependency('threads')],
  ]}
endif

push_curl = dependency('libcurl', version: '>=7.87', required: get_option('push'))
if push_curl.found()
  companions += {'push': [
    files('confine.c', 'http.c', 'push.c', 'receiver.c'),
    [push_curl, dependency('zlib'), layers['control'], layers['output']],
  ]}
endif

microhttpd = dependency('libmicrohttpd', version: '>=0.9.71', required: get_option('metrics'))
if microhttpd.found()
  companions += {'metrics': [shared + files('metrics.c'), [microhttpd]]}
endif
