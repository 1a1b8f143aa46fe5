# A job under cuheadroom, with its own image unchanged. Replace the two images and the command.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  template:
    spec:
      restartPolicy: Never
      volumes:
        - name: cuheadroom
          emptyDir: {}
      initContainers:
        - name: cuheadroom
          image: registry.example/cuheadroom # from the Dockerfile beside this file
          command: [cp, /libcuheadroom.so, /opt/cuheadroom/]
          volumeMounts:
            - {name: cuheadroom, mountPath: /opt/cuheadroom}
      containers:
        - name: train
          image: registry.example/train
          command: [python, train.py]
          resources:
            limits:
              nvidia.com/gpu: "1"
          volumeMounts:
            - {name: cuheadroom, mountPath: /opt/cuheadroom, readOnly: true}
          env:
            - {name: LD_PRELOAD, value: /opt/cuheadroom/libcuheadroom.so}
            # For a time-sliced card. Leave these three out if the pod has the whole of it.
            - {name: CUHEADROOM_LIMIT, value: 25%}
            - {name: _CUHEADROOM_LIMIT, value: "$(CUHEADROOM_LIMIT)"} # holds if the job mistypes it
            - name: CUHEADROOM_JOB
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
