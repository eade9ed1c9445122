"""Labelling a user's file. Only the command and the API import this package.

init/       a config for a file
predict/    labels for a file, with class shares and the quality to expect
estimate/   a sample of rows to label, and findings from any model's labels

They share how a file is read (`new_rows`), how results are saved (`output`), and the parts of their pages.
"""
