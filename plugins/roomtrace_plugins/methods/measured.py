"""The words with which the built-in methods state their measured accuracy in a report."""

MEASURED_ON = (
    "383 listing photographs of hotel and rental rooms, each as it is and with three kinds of simulated damage, "
    "searched among 1,000 places. Most places were photographed in one shoot, so real casework is harder."
)
GUESTS_DESCRIPTION = (
    "Photographs that hotel guests took of their own rooms, searched against other visits and listings of those "
    "hotels. It is the nearest test to casework. A hotel has two gallery photographs on average."
)
RANKS = "right place ranked first", "right place among the first 10", "right place among the first 100"
