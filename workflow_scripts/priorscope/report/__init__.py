"""The kit that both studies make their figures and tables with, and the page that shows them.

A study writes functions of `Results`, each marked with `@output` and its caption. Figures are built from `charts`,
`heatmaps` and `style`. Tables are built with `crosstabs`, and written by `printing` and `latex`.
"""
