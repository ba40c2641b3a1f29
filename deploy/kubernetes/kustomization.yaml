# Name your two images below, then: kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [statefulset.yaml]
configMapGenerator:
  - name: ferry
    files: [ferry.yaml]
images:
  - {name: ferry, newName: your-ferry-image, newTag: v1.2.3}
  - {name: app, newName: your-application-image, newTag: v1.2.3}
