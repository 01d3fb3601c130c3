# Dask's settings for a daskdr cluster. The image has them; on other hosts, put this file in
# ~/.config/dask/ and set the paths. Each host needs only ca.pem and the two files of its role.
distributed:
  comm:
    require-encryption: true
    default-scheme: tls
    tls:
      ca-file: /tls/ca.pem
      scheduler: {cert: /tls/scheduler.pem, key: /tls/scheduler.key}
      worker: {cert: /tls/worker.pem, key: /tls/worker.key}
      client: {cert: /tls/client.pem, key: /tls/client.key}
  scheduler:
    allowed-failures: 10  # a pre-empted worker counts against the task that it was running
    http: {routes: []}  # TLS does not cover the HTTP ports
  worker:
    http: {routes: []}
