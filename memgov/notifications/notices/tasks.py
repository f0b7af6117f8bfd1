from memgov.core.jobs.kinds import JobKind, register
from memgov.notifications.notices.notify import MAIL_JOB, mail_notice

register(JobKind(MAIL_JOB, mail_notice, max_attempts=20))
