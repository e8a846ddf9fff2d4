"""The HTML report: one file that says where a model is wrong, and how to mend it."""

from aslant.reports.report.page import check_report_name, write_report
from aslant.reports.report.repair import Repair
from aslant.reports.report.review import Entry, Review

__all__ = [
    "Entry",
    "Repair",
    "Review",
    "check_report_name",
    "write_report",
]
