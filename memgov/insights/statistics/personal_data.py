"""Declares that the budget and the noisy answers describe no person."""

from memgov.core.personal_data import declare_impersonal
from memgov.insights.statistics.models import Answer, Spending

declare_impersonal(Answer, Spending)
