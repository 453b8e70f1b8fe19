# These manifests have not been tried on a live cluster. docs/deployment.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pampero
resources: [etcd.yaml, nimbus.yaml, supervisor.yaml]

# Where you have pushed what deploy/Dockerfile builds.
images:
  - {name: pampero, newName: registry.example/pampero, newTag: 0.1.0}

configMapGenerator:
  - name: pampero
    literals:
      - PAMPERO_ETCD=https://etcd-0.etcd:2379,https://etcd-1.etcd:2379,https://etcd-2.etcd:2379
      - PAMPERO_ETCD_WAIT=2m
      - PAMPERO_TLS=/tls
      - PAMPERO_LOG_FORMAT=json
