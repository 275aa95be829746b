"""A daemon whose queue drops and doubles messages, and which soon takes a task for lost."""

import random
import sys
from datetime import timedelta

from collector.cli.main import main
from collector.schedule.queues.sqs import SqsQueue
from collector.state import slots

dice, send = random.Random(sys.argv.pop(1)), SqsQueue.send


def unreliably(queue, tasks):
    delivered = [task for task in tasks if dice.random() < 0.7]
    send(queue, [task for task in delivered if dice.random() < 0.5])
    return send(queue, delivered)


SqsQueue.send = unreliably
slots._FIRST_PATIENCE, slots._LONGEST_PATIENCE = timedelta(seconds=1), timedelta(seconds=2)
sys.exit(main())
