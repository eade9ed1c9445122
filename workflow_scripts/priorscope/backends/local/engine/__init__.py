"""The engine that computes each distinct token of many prompts once. In reading order:

tree       whole prompts as a prefix tree, flattened depth-first, so that each distinct token is one node
engine     a forward pass takes the next nodes, with no padding, and the output head runs only where a label is read.
           Generation appends nodes for many queries at once, and gives a finished query's place to the next
cache      keys and values only of nodes that a later prompt passes through, so memory does not grow with the queries
layout, attention, partial
           a node attends to its ancestors in two parts, merged by their log-sum-exp: the prefix that its neighbours
           share, without a mask, and the few other keys, masked, in tiles
states     hidden states from the same passes: at the last prompt token, and as the mean over the query
kernels, onednn
           the output head in float32; on a CPU, packed products with fused activations, and the prefix's
           softmax fused into its product
lanes      for a small model on a CPU, two blocks of prompts at once, after their common start has run once.
           Their order varies, and so may a last digit
flex, compiling
           on a GPU, a long job tries FlexAttention in place of the two parts, and then compiled layers
runners    the four paths. Only `tree` replaces the attention function
selfcheck, twin
           on loading, each path and the kernels against a plain forward pass, on a tiny float32 model of the same
           config, with any attention window shrunk so that it matters. The first path within 1e-3 is taken, if it
           also passes a trial on the loaded model

On a CPU, these gain less than the noise: MKL's packed products, packing a prefix's keys, smaller batches, one product
for queries, keys and values, and compiled attention. Compiled layers gain about 7%, but cannot take packed weights.
"""
