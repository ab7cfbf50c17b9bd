from .frames import to_frames as to_frames
from .sensor import simulate_events as simulate_events
from .sensor import simulated_digits as simulated_digits
from .split import Split as Split
from .split import load_split as load_split
from .split import read_events as read_events
