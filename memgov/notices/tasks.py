from memgov.jobs.kinds import JobKind, register
from memgov.notices.telling import MAIL_JOB, mail_notice

register(JobKind(MAIL_JOB, mail_notice, max_attempts=20))
