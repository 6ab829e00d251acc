# For finding the metrics of each replica. It leads to no verb.
apiVersion: v1
kind: Service
metadata:
  {{- include "kube-extender.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "kube-extender.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8889, targetPort: metrics}
