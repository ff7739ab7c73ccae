# What kinds.rs reads. A choice has merge patches for the value at its pointer; a manifest takes at most one of them.
everyKind:
  - options:
      - metadata: {labels: {drawn-a: one}}
      - metadata: {labels: {drawn-a: two, drawn-b: two}, annotations: {drawn-c: text}}

# Pointers start at the Pod template.
template:
  - at: /spec
    options: [{serviceAccountName: one}, {serviceAccountName: two}, {serviceAccount: three}]
  - at: /spec
    options:
      - {hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet}
      - {nodeSelector: {disk: fast, zone: a}, terminationGracePeriodSeconds: 5}
      - {securityContext: {runAsUser: 1, seccompProfile: {type: Localhost, localhostProfile: p}}}
      - {securityContext: {seccompProfile: {type: RuntimeDefault}}, tolerations: [{key: a, operator: Exists}]}
  - at: /spec
    options:
      - volumes: [{name: v, emptyDir: {}}]
      - volumes: [{name: v, configMap: {name: c}}]
      - volumes: [{name: v, secret: {secretName: s}}, {name: w, hostPath: {path: /w}}]
      - volumes: [{name: v, projected: {sources: [{serviceAccountToken: {path: t}}]}}]
  - at: /spec
    options:
      - hostAliases: [{ip: 10.0.0.1, hostnames: [a]}]
      - hostAliases: [{ip: 10.0.0.1, hostnames: [a]}, {ip: 10.0.0.1, hostnames: [b]}]
      - imagePullSecrets: [{name: a}, {name: b}, {name: a}]
      - {imagePullSecrets: [{name: a}], initContainers: [{name: init, image: init}]}
      - initContainers: [{name: init, image: "init:1"}, {name: more, image: more}]
  - at: /spec/containers/0
    options: [{image: "app:2"}, {image: "app:latest"}, {image: app}, {image: "app:2", imagePullPolicy: Never}]
  - at: /spec/containers/0
    options:
      - env: [{name: A, value: one}, {name: B, value: two}]
      - env: [{name: B, value: two}, {name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
      - env: [{name: A, value: one}, {name: B, value: two}, {name: A, value: three}]
      - env: [{name: A, value: one}, {name: A, value: "$(A):more"}]
  - at: /spec/containers/0
    options:
      - ports: [{containerPort: 80, name: http}]
      - ports: [{containerPort: 80, name: http}, {containerPort: 80, name: metrics}]
      - ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53}]
  - at: /spec/containers/0
    options:
      - resources: {limits: {cpu: 1, memory: 1Gi}}
      - resources: {limits: {cpu: 0.5}, requests: {cpu: 100m}}
      - {resources: {}, args: [a, b], securityContext: {capabilities: {drop: [ALL]}}}
  - at: /spec/containers/0
    options:
      - livenessProbe: {httpGet: {port: 80}}
      - livenessProbe: {tcpSocket: {port: 80}, periodSeconds: 3}
      - {livenessProbe: {exec: {command: [ok]}}, lifecycle: {preStop: {httpGet: {port: 80}}}}
      - {livenessProbe: {grpc: {port: 80}}, lifecycle: {preStop: {sleep: {seconds: 1}}}}

kinds:
  - template: /spec/template
    base:
      apiVersion: apps/v1
      kind: Deployment
      spec: &workload
        selector: {matchLabels: {app: a}}
        template: {metadata: {labels: {app: a, team: t}}, spec: {containers: [{name: app, image: "app:1"}]}}
    choices:
      - &selector {at: /spec/selector, options: [{matchLabels: {team: t}}, {}, {}]}
      - &replicas {at: /spec, options: [{replicas: 0}, {replicas: 3, minReadySeconds: 1}, {revisionHistoryLimit: 1}]}
      - at: /spec
        options:
          - strategy: {}
          - strategy: {type: Recreate}
          - strategy: {type: RollingUpdate}
          - strategy: {rollingUpdate: {maxSurge: 2}}
  - template: /spec/template
    base: {apiVersion: apps/v1, kind: StatefulSet, spec: *workload}
    choices:
      - *selector
      - *replicas
      - at: /spec
        options:
          - updateStrategy: {type: OnDelete}
          - updateStrategy: {type: RollingUpdate}
          - updateStrategy: {rollingUpdate: {partition: 1}}
      - at: /spec
        options:
          - {serviceName: s, podManagementPolicy: Parallel}
          - persistentVolumeClaimRetentionPolicy: {whenScaled: Retain}
          - volumeClaimTemplates:
              - {metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  - template: /spec/template
    base: {apiVersion: apps/v1, kind: DaemonSet, spec: *workload}
    choices:
      - at: /spec
        options:
          - updateStrategy: {type: OnDelete}
          - updateStrategy: {type: RollingUpdate}
          - updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  - base:
      apiVersion: v1
      kind: ReplicationController
      spec: {template: {metadata: {labels: {app: a}}, spec: {containers: [{name: app, image: "app:1"}]}}}
    choices:
      - {at: /spec/template/metadata/labels, options: [{app: b}, {team: t}]}
  - template: /spec/template
    base:
      apiVersion: batch/v1
      kind: Job
      spec: &job
        template: {spec: {restartPolicy: Never, containers: [{name: app, image: "app:1"}]}}
    choices:
      - at: /spec
        options: [{parallelism: 2}, {completions: 2}, {completions: 2, completionMode: Indexed}, {backoffLimit: 1}]
  - template: /spec/jobTemplate/spec/template
    base: {apiVersion: batch/v1, kind: CronJob, spec: {schedule: "0 0 1 1 *", jobTemplate: {spec: *job}}}
    choices:
      - {at: /spec, options: [{concurrencyPolicy: Forbid}, {suspend: true, failedJobsHistoryLimit: 0}]}
  - base: {apiVersion: v1, kind: Service, spec: {selector: {app: a}, ports: [{port: 80}]}}
    choices:
      - at: /spec
        options:
          - {type: NodePort}
          - {type: LoadBalancer, externalTrafficPolicy: Local}
          - {type: LoadBalancer, allocateLoadBalancerNodePorts: false}
          - {type: ExternalName, externalName: example.com}
          - {clusterIP: None}
      - at: /spec
        options:
          - {sessionAffinity: ClientIP}
          - {sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 5}}}
          - {selector: null}
          - {ipFamilyPolicy: PreferDualStack, internalTrafficPolicy: Local}
      - at: /spec
        options:
          - ports: [{port: 80, targetPort: http}]
          - ports: [{port: 81, name: a}, {port: 80, name: b, targetPort: 8080}]
          - ports: [{port: 80, name: a}, {port: 80, name: b, protocol: UDP}]
  - base: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {podSelector: {}}}
    choices:
      - {at: /spec, options: [{egress: [{ports: [{port: 53}]}]}, {egress: [{}], ingress: [{}]}, {ingress: [{}]}]}
      - {at: /spec, options: [{policyTypes: [Egress]}, {podSelector: {matchLabels: {app: a}}}]}
  - base: {apiVersion: networking.k8s.io/v1, kind: Ingress, spec: {}}
    choices:
      - at: /spec
        options:
          - defaultBackend: {service: {name: s, port: {number: 80}}}
          - defaultBackend: {service: {name: s, port: {name: http}}}
          - defaultBackend: {resource: {kind: Bucket, name: b}}
      - {at: /spec, options: [{rules: [{host: a.example.com}]}, {ingressClassName: c, tls: [{secretName: s}]}]}
  - base:
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: absent}}
    choices:
      - options:
          - {apiVersion: autoscaling/v1}
          - {apiVersion: autoscaling/v1, spec: {targetCPUUtilizationPercentage: 50}}
          - spec: {metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}]}
          - spec: {behavior: {scaleUp: {stabilizationWindowSeconds: 5}}}
          - spec: {behavior: {scaleDown: {policies: [{type: Pods, value: 1, periodSeconds: 9}]}}}
      - {at: /spec, options: [{minReplicas: 2}]}
  - base: {apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {selector: {matchLabels: {app: a}}}}
    choices:
      - {at: /spec, options: [{minAvailable: 1}, {maxUnavailable: 10%}]}
  - base: {apiVersion: v1, kind: ConfigMap}
    choices:
      - options: [{data: {a: one, b: two}}, {data: {b: three}, binaryData: {a: b25l}}, {data: {a: one}, immutable: true}]
  - base: {apiVersion: v1, kind: Secret}
    choices:
      - options: [{data: {a: b25l, b: dHdv}}, {stringData: {a: one}}, {type: example.com/own, stringData: {b: two}}]
  - base: {apiVersion: v1, kind: ServiceAccount}
    choices:
      - options: [{secrets: [{name: a}, {name: a}]}, {secrets: [{name: a}], automountServiceAccountToken: false}]
  - base:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      roleRef: {kind: ClusterRole, name: view}
    choices:
      - options: [{subjects: [{kind: User, name: u}]}, {subjects: [{kind: Group, name: g}], roleRef: {name: edit}}]
  - &gadget
    base: {apiVersion: example.com/v1, kind: Gadget, spec: {}}
    choices:
      - options: [{apiVersion: example.com/v2}]
      - {at: /spec, options: [{size: 2, note: text}, {mode: slow}, {frozen: one}, {frozen: two}]}
      - {at: /spec, options: [{source: {git: {url: u}}}, {source: {image: {name: i}}}, {source: {git: {url: u, depth: 2}}}]}
      - at: /spec
        options:
          - parts: [{name: a}, {name: b, weight: 5}]
          - {parts: [{name: b, extra: {k: v}}], tags: [b, c]}
          - {tags: [a], limits: {cpu: one}}
      - at: /spec
        options: [{values: {a: {b: 1, c: [1]}}}, {values: {a: text}}, {values: {a: {d: true}}, whole: {a: one, b: two}}]
  - *gadget
  - *gadget

gadgetDefinition:
  apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: gadgets.example.com}
  spec:
    group: example.com
    scope: Namespaced
    names: {kind: Gadget, plural: gadgets}
    versions:
      - name: v1
        served: true
        storage: true
        schema: &schema
          openAPIV3Schema:
            type: object
            properties:
              spec:
                type: object
                properties:
                  size: {type: integer}
                  note: {type: string, nullable: true}
                  mode: {type: string, default: fast}
                  frozen: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}
                  source:
                    type: object
                    maxProperties: 1
                    properties:
                      git: {type: object, properties: {url: {type: string}, depth: {type: integer, default: 1}}}
                      image: {type: object, properties: {name: {type: string}}}
                  parts:
                    type: array
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys: [name]
                    items:
                      type: object
                      required: [name]
                      properties:
                        name: {type: string}
                        weight: {type: integer, default: 1}
                        extra: {type: object, additionalProperties: {type: string}}
                  tags: {type: array, x-kubernetes-list-type: set, items: {type: string}, default: [standard]}
                  limits: {type: object, additionalProperties: {type: string}, default: {memory: some}}
                  whole: {type: object, x-kubernetes-map-type: atomic, additionalProperties: {type: string}}
                  values: {type: object, x-kubernetes-preserve-unknown-fields: true}
      - {name: v2, served: true, storage: false, schema: *schema}
