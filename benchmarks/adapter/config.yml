float:
  any:
  - name: lookalike
    module: ann_benchmarks.algorithms.lookalike
    constructor: Lookalike
    base_args: ['@metric', '@count']
    disabled: false
    docker_tag: ann-benchmarks-lookalike
    singularity_image: lookalike
    run_groups:
      default:
        args: []
        query_args: [[0.5, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 0.999]]
