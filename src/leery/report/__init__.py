"""Results as terminal text, charts and pages. Nothing here computes a figure.

Each kind of result has a folder, in which sentences.py has its words, and page.py has `html(result, about)` and
`charts(result)`. The files beside those folders, and `templates/`, are the look and the parts that they share.
"""

from leery.report.saving import check_report_path, notebook_html, save_charts, save_report
from leery.report.sentences import words_of

__all__ = ["check_report_path", "notebook_html", "save_charts", "save_report", "words_of"]
