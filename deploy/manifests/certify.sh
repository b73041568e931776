#!/usr/bin/env bash
# Gives the webhook in orslot.yaml a certificate. Run it after applying that file. A certificate
# that is already there is kept.
set -euo pipefail

namespace=orslot-system

if [[ -z $(kubectl --namespace $namespace get secret orslot-tls --ignore-not-found -o name) ]]; then
  folder=$(mktemp --directory)
  trap 'rm -r "$folder"' EXIT
  issue() {
    openssl req -x509 -noenc -days 3650 -newkey rsa:2048 -subj "/CN=orslot-$1" \
      -out "$folder/$1.crt" -keyout "$folder/$1.key" "${@:2}" 2>"$folder/log" ||
      { cat "$folder/log" >&2 && false; }
  }
  issue ca
  issue tls -CA "$folder/ca.crt" -CAkey "$folder/ca.key" -addext basicConstraints=CA:FALSE \
    -addext "subjectAltName=DNS:orslot.$namespace.svc"
  kubectl --namespace $namespace create secret generic orslot-tls --type kubernetes.io/tls \
    --from-file "$folder/ca.crt" --from-file "$folder/tls.crt" --from-file "$folder/tls.key"
fi

bundle=$(kubectl --namespace $namespace get secret orslot-tls -o 'jsonpath={.data.ca\.crt}')
kubectl patch mutatingwebhookconfiguration/zz-orslot validatingwebhookconfiguration/orslot \
  --type json --patch "[
    {\"op\": \"add\", \"path\": \"/webhooks/0/clientConfig/caBundle\", \"value\": \"$bundle\"},
    {\"op\": \"add\", \"path\": \"/webhooks/1/clientConfig/caBundle\", \"value\": \"$bundle\"}]"
