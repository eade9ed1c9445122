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
lanes      for a small model on a CPU, two blocks of prompts at once. Their order varies, and so may a last digit
runners    the four paths. Only `tree` replaces the attention function
selfcheck, twin
           on loading, each path and the kernels against a plain forward pass, on a tiny float32 model of the same
           config, with any attention window shrunk so that it matters. The first path within 1e-3 is taken, if it
           also passes a trial on the loaded model

MKL's packed products, smaller batches, a packed copy of a tied output head, and skipping the last layer's attention
for rows that nobody reads each gained less than the noise. So did unfused activations in bfloat16, where
attention in float32 was slower, and tiles of 16 rows. Batched bfloat16 products within tiles gain about 5%, but they
round the scores, which raised SmolLM2's error by half.
"""
