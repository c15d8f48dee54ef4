"""From batches to a generation: `plan` what to merge, then run `steps` on each segment, `learning` a model between."""
