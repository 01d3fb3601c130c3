#!/bin/sh
# Make a certificate authority for one cluster, and a certificate for each of Dask's three roles.
# Usage: make-certificates.sh FOLDER
# Whoever has one of the keys can run code on the cluster. The authority's own key is thrown away.
set -eu
umask 077
mkdir -- "${1:?give a new folder for the certificates}"
cd -- "$1"
trap 'rm -f ca.key' EXIT

certify() {
    name=$1
    shift
    openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc \
        -days 365 -subj "/CN=daskdr-$name" -keyout "$name.key" -out "$name.pem" "$@" \
        -addext subjectKeyIdentifier=hash -addext authorityKeyIdentifier=keyid
}

certify ca -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign
for role in scheduler worker client; do
    certify "$role" -CA ca.pem -CAkey ca.key -addext basicConstraints=critical,CA:FALSE
done
