# For `promtool test rules`. Each alert fires on the node that deserves it, and then ends.
rule_files: [../../scripts/cluster/prometheus-alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one failure because of a neighbour
    interval: 1m
    input_series:
      - {series: 'cuheadroom_history_failures_total{instance="a",cause="other_processes"}', values: 0x10 1x120}
      - {series: 'cuheadroom_history_failures_total{instance="b",cause="other_processes"}', values: 7x130}
      - {series: 'cuheadroom_history_failures_total{instance="b",cause="own_memory"}', values: 0x10 1x120}
    alert_rule_test:
      - {alertname: CuheadroomNeighboursCauseFailures, eval_time: 10m}
      - alertname: CuheadroomNeighboursCauseFailures
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: A job on a failed because other processes held its card.
              description: Look for a stray process with nvidia-smi, or give jobs that share a card a limit.
      - {alertname: CuheadroomNeighboursCauseFailures, eval_time: 80m}

  - name: failures in a busy hour, and then in a third of the processes
    interval: 1m
    input_series:
      - {series: 'cuheadroom_history_failures_total{instance="a",cause="refusal"}', values: 0+1x240}
      - {series: 'cuheadroom_history_processes_total{instance="a"}', values: 0+5x120 601+1x119}
      - {series: 'cuheadroom_history_processes_total{instance="b"}', values: 0+2x240}
    alert_rule_test:
      - {alertname: CuheadroomManyFailures, eval_time: 120m}
      - alertname: CuheadroomManyFailures
        eval_time: 200m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: There has been more than one failure for every five processes in the last hour.
              description: "`cuheadroom history --since 1h` says why, and whose they are."

  - name: the only three processes of a quiet hour fail
    interval: 1m
    input_series:
      - {series: 'cuheadroom_history_failures_total{instance="a",cause="refusal"}', values: 0x30 3x60}
      - {series: 'cuheadroom_history_processes_total{instance="a"}', values: 0x30 3x60}
    alert_rule_test:
      - {alertname: CuheadroomManyFailures, eval_time: 60m}

  - name: a curable failure
    interval: 5m
    input_series:
      - {series: 'cuheadroom_history_curable_failures_total{instance="a"}', values: 2x2 3x320}
    alert_rule_test:
      - {alertname: CuheadroomWouldHaveHelped, eval_time: 10m}
      - alertname: CuheadroomWouldHaveHelped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations:
              summary: A job that was only observed has met a failure that cuheadroom would have cured.
              description: "`cuheadroom history --since 1d --failed --jobs` names it."
      - {alertname: CuheadroomWouldHaveHelped, eval_time: 25h}

  - name: long waits and short ones
    interval: 1m
    input_series:
      - {series: 'cuheadroom_history_wait_seconds_total{instance="a"}', values: 0x60 700x90}
      - {series: 'cuheadroom_history_wait_seconds_total{instance="b"}', values: 0+5x150}
    alert_rule_test:
      - alertname: CuheadroomLongWaits
        eval_time: 65m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: Jobs on a have waited for memory for over ten minutes in an hour.
              description: Its cards have more jobs than fit. `cuheadroom ps` there shows them.
      - {alertname: CuheadroomLongWaits, eval_time: 130m}

  - name: a history that stays unreadable, and one that soon comes back
    interval: 1m
    input_series:
      - {series: 'cuheadroom_history_up{instance="a"}', values: 1 0x30 1x10}
      - {series: 'cuheadroom_history_up{instance="b"}', values: 1x14 0x9 1x20}
    alert_rule_test:
      - alertname: CuheadroomHistoryUnreadable
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: a cannot read the history, so its counters are behind.
              description: "`cuheadroom metrics` there gives the cause. Jobs are not affected."
      - {alertname: CuheadroomHistoryUnreadable, eval_time: 35m}

  - name: a cron job that stops
    interval: 1m
    input_series:
      - {series: 'node_textfile_mtime_seconds{instance="a",file="/x/cuheadroom.prom"}', values: 0x30}
      - {series: 'node_textfile_mtime_seconds{instance="b",file="/x/cuheadroom.prom"}', values: 0+60x30}
      - {series: 'node_textfile_mtime_seconds{instance="b",file="/x/apt.prom"}', values: 0x30}
    alert_rule_test:
      - {alertname: CuheadroomMetricsStale, eval_time: 14m}
      - alertname: CuheadroomMetricsStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, file: /x/cuheadroom.prom, severity: warning}
            exp_annotations:
              summary: "`cuheadroom metrics` has not run on a for 15 minutes."
              description: Check its cron job or timer. The other alerts cannot fire for this node.
