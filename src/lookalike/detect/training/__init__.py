"""Training an Implicit Shape Model, a file for each stage.

1. `catalogue`: the annotated objects, sorted into kinds, and a sheet of each one that is used.
2. `scenes` and `collages`: the images, in an order that serves every kind, each in one of a few folds.
3. `samples`: windows of the scenes' pyramids, described until the budget is spent.
4. `vocabulary`: the codebook and its occurrences, and figures for objects that have no mask.
5. `templates`: the linear maps that fit, verify and outline a box.
6. `threshold`: the default minimum score.

`train` runs them. Each fold is searched by a model that has not seen it, so that the verifier and the
threshold meet the mistakes that new images will bring.
"""
