# Argo Workflows 4.1. Written from its source; it has not been run against a controller.
mappings:
  argo:
    - kind: run
      match: { scope: workflows-controller, name: workflow }
      # Without the suffix that generateName or a CronWorkflow adds.
      pipeline: &pipeline
        template: "{namespace}/{name}"
        pattern: "^(.+?)(?:-[b-df-hj-np-tv-xz24-9]{5}|-\\d{10})?$"
      run_id: name
      status: span.status_message
      statuses: &statuses { Unexpected phase: UNKNOWN }
    - kind: step
      match: { scope: workflows-controller, name: node, attributes: { node_type: Pod } }
      pipeline: *pipeline
      run_id: name
      name: node_id
      status: span.status_message
      statuses: *statuses
