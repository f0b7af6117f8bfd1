from django.dispatch import Signal

# Sent at each start, once the database is migrated and the master key is checked, and before
# anything is served. A receiver that raises a ServiceError stops the start with that message.
before_serving = Signal()
