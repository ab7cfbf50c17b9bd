from .files import read_events as read_events
from .files import read_recording as read_recording
from .layout import EventLayout as EventLayout
from .recording import EVENT as EVENT
from .recording import Recording as Recording
