# kubectl apply -k deploy/kubernetes, once the secret theta-kafka exists. See docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, disruption-budget.yaml, network-policy.yaml]

images:
  - name: theta-worker
    # Set this to where you pushed the image.
    newName: example.invalid/theta-worker
    newTag: 0.1.0

configMapGenerator:
  - name: theta
    files: [theta.toml]
